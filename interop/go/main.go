// Drives the Go Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs.
package main

import (
	"bufio"
	"fmt"
	"log"
	"net/netip"
	"os"
	"strings"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
)

func obey(configs config_client.IConfigClient, line string) (any, error) {
	command, rest, _ := strings.Cut(line, " ")
	dataID, content, _ := strings.Cut(rest, " ")
	config := vo.ConfigParam{DataId: dataID, Group: "DEFAULT_GROUP", Content: content}
	switch command {
	case "get":
		return configs.GetConfig(config)
	case "publish":
		return configs.PublishConfig(config)
	case "remove":
		return configs.DeleteConfig(config)
	case "listen":
		config.OnChange = func(_, _, _, content string) { fmt.Println("> heard", content) }
		return true, configs.ListenConfig(config)
	}
	return nil, fmt.Errorf("unknown command %q", command)
}

func main() {
	server := netip.MustParseAddrPort(os.Args[1])
	configs, err := clients.NewConfigClient(vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{*constant.NewServerConfig(server.Addr().String(), uint64(server.Port()))},
		ClientConfig: constant.NewClientConfig(
			constant.WithNamespaceId(os.Args[2]),
			constant.WithUsername(os.Args[3]),
			constant.WithPassword(os.Args[4]),
		),
	})
	if err != nil {
		log.Fatal(err)
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		if answer, err := obey(configs, input.Text()); err != nil {
			fmt.Println("> error", err)
		} else {
			fmt.Println("> ok", answer)
		}
	}
}
